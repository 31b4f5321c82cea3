#include <map>
#include <string>

FARM_NAMESPACE_BEGIN

namespace stores {

// A store for loose grain.
class FARM_EXPORT Silo final : public Store {
 public:
  explicit Silo(int capacity) : capacity_{capacity} {}

  // Takes up to `kg` of one grain, and tells how much there was.
  int Take(const std::string &grain, int kg) LOCKS_HELD(mutex_) {
    int &held = held_[grain];
    const int taken = std::min(held, kg);
    held -= taken;
    return taken;
  }

  bool operator==(const Silo &other) const;

 private:
  int capacity_ = 1'000;
  std::map<std::string, int> held_;
};

bool Silo::operator==(const Silo &other) const {
  return capacity_ == other.capacity_ && held_ == other.held_;
}

}  // namespace stores

FARM_NAMESPACE_END
