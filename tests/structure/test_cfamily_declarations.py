"""One declaration at a time: its category and its name."""

import random

import pytest

from seamline.records import Source
from seamline.structure import cfamily


def table(text):
    return [tuple(cell.strip() for cell in row.split(" | ")) for row in text.strip().split("\n")]


C_AND_CPP = table(r"""
function | find | struct node *find(struct tree *t, int key) { return 0; }
function | make | struct point make(void) { return origin; }
function | main | main() { }
function | signal | void (*signal(int n, void (*handler)(int)))(int);
function | max | int (max)(int a, int b) { return a; }
function | old | int old PROTO((int, char *));
function | open_all | extern EXPORT int CALL open_all(const char *path);
function | peers | LIST_OF(PEER) *peers(const HOST *host) { return 0; }
function | peers | list_of(peer) *peers(const host *h);
function | version | API(const char *) version(void);
function | Count | METHOD(ULONG, Count)(void) PURE;
function | MD5 | unsigned char *MD5(const void *data, size_t n);
function | __start | static int __init __start(void) { return 0; }
function | die | __attribute__((noreturn, format(printf, 1, 2))) void die(const char *f, ...);
function | lock | void lock() ACQUIRES(mutex);
function | kernel | __global__ void __launch_bounds__(256) kernel(float *x) { x[0] = 1; }
function | update | UNUSED(static void update(loop_t *loop)) { }
function | TEST(silo, fills) | TEST(silo, fills) { CHECK(1); }
function | Foo::bar | template <class T, int N = (3 > 2)> auto Foo<T, N>::bar() const -> int { }
function | get | template <class T, enable_if_t<is_empty<T>{}, int> = 0> T get() { return {}; }
function | Foo::Foo | Foo::Foo(int a) : a_{a}, b_(2), Base<int>{3} { go(); }
function | Foo::~Foo | Foo::~Foo() = default;
function | Foo::Foo | Foo::Foo() try : a_(1) { } catch (...) { }
function | operator== | bool operator == (const A &a, const A &b) { return true; }
function | operator<< | std::ostream &operator<<(std::ostream &out, const A<int> &a);
function | A::operator() | int A::operator()(int n) const { return n; }
function | A::operator= | A &A::operator=(A &&) noexcept = default;
function | A::operator bool | A::operator bool() const { return true; }
function | operator new[] | void *operator new[](size_t n);
function | internal::final | [[nodiscard]] std::vector<std::pair<int, int>> internal::final();
function | sum | template <class T> requires requires(T t) { t + t; } T sum(T t) { return t; }
function | wrap | std::function<void(int)> wrap(std::array<int, 3> a, int n = 0);
function | größe | int größe(void) { return 1'000'000 + '}'; }
function | text | const char *text() { return R"x(}" )" {{)x"; }
function | ~Silo | ~Silo() override = default;
function | fill | template <int N = int{3}> void fill() { }
function | min | int min NO_EXPANSION() const;
function | old | static __attribute__((unused)) int old(a, b) int a; int b; { return a; }
function | TEST("fills, then empties") | TEST("fills, then empties") { CHECK(1); }
class | Silo | template <class T> requires (sizeof(T) > 1) && Grain<T> class Silo { };
class | FARM_IO | class Farm_Export FARM_IO : public Base { };
type_definition | header | struct header { int size; } _packed_;
variable | path | std::string path(other.c_str());
variable | lock | static Mutex lock(farm::kNoInit);
variable | count | int count GUARDED_BY(mutex){0};
variable | handler | static void (*handler)(int) = 0;
variable | table | static const struct { int a; } table[] = { {1}, {2} };
variable | mode | enum { SLOW, FAST } mode = FAST;
variable | origin | struct point origin;
variable | timer | static Timer timer("start", 5);
variable | count | int count GUARDED_BY(mutex);
variable | slots | Slot slots[4] GUARDED_BY(mutex);
variable | lock | static DEFINE_LOCK(lock);
variable | peers | static LIST_OF(PEER) *peers = NULL;
variable | twice | auto twice = [](int n) { return n * 2; };
variable | ready | std::atomic<bool> ready{false};
variable | callback | std::function<void(int)> callback;
variable | LIMIT | static const size_t LIMIT = sizeof(int);
variable | Foo::count | int Foo::count = 0;
type_definition | node_t | typedef struct node { int a; } node_t, *node_p;
type_definition | packet | struct PACKED packet { int a; } __attribute__((aligned(8)));
type_definition | callback | typedef void (CALL *callback)(int);
type_definition | handler | typedef int handler(void *);
type_definition | Doors | typedef OPTIONS(unsigned, Doors) { North = 1 };
type_definition | Colour | enum class Colour : char { Red };
type_definition | Colour | enum class Colour : char;
type_definition | A | class A;
type_definition | A | template class A<int>;
type_definition | Ints | template <class T = int> using Ints = std::vector<T>;
type_definition | fs | namespace fs = std::filesystem;
class | Silo | class FARM_API Silo final : public Store<int> { };
class | Silo | class Farm_Export SILO_ATTRIBUTE(8) Silo { };
class | Vector | ALIGNED16(class) Vector { };
class | hash | template <> class hash<std::function<int(int)>> { };
namespace | a::b | namespace a::b { }
namespace | internal | inline namespace internal { }
include | std | using namespace std;
include | a::b | using ::a::b;
include | fmt | import fmt;
include | sys/types.h | #include <sys/types.h>
directive | MAX | #define MAX(a, b) ((a) > (b) ? (a) : (b))
""")
OBJC = table(r"""
function | -initWithName:age: | - (id)initWithName:(NSString *)name age:(int)age { return self; }
function | +shared | + (instancetype) shared UNAVAILABLE(ios);
function | -each: | - (void)each:(void (^)(id item, BOOL *stop))block;
function | -add:: | - (int)add:(int)a :(int)b; { return a + b; }
variable | name | @property (nonatomic, copy) NSString *name;
variable | done | @property (copy) void (^done)(BOOL);
variable | name | @synthesize name = _name;
type_definition | A | @class A, B;
type_definition | P | @protocol P;
include | Foundation | @import Foundation;
interface | Barn(Doors) | @interface Barn (Doors) <P> @end
interface | Box | @interface GENERIC_CLASS(Box, T) : NSObject @end
protocol | P | @protocol P <NSObject> @end
""")
CSHARP_MEMBERS = table(r'''
function | Count | public int Count { get; set; } = 3;
function | Count | public int Count => items.Length;
function | this[] | public T this[int index] { get { return items[index]; } }
function | Pair | public static (int a, int b) Pair<T>() where T : class, new() { return (1, 2); }
function | IEnumerable.GetEnumerator | IEnumerator IEnumerable.GetEnumerator() => null;
function | Owner | [Obsolete("}")] public Owner(int a) : base(new[] { a }) { }
function | ~Owner | ~Owner() { }
function | operator+ | public static Owner operator +(Owner a, Owner b) { return a; }
function | operator int | public static implicit operator int(Owner a) { return 1; }
function | Beep | [DllImport("k")] static extern bool Beep(int hz);
function | Path | string Path() { return @"c:\" + @"""}" + $"{d["}"]}{{" + $@"{a}\" + """ "} """; }
function | IList.this[] | object IList.this[int index] { get { return null; } }
function | record | public void record(int take) { Save(take); }
function | register | public void register() { }
variable | template | private string template;
class | Bag | public record class Bag(int Weight) { }
variable | names | static readonly string[] names = { "a", "b" };
variable | map | private Dictionary<int, List<int>> map = new Dictionary<int, List<int>>();
variable | interface | protected IType @interface;
variable | Changed | public event EventHandler Changed { add { } remove { } }
variable | Handler | public delegate void Handler<T>(T value);
class | Point | public sealed record Point(int X, int Y) { }
class | Inner | internal partial class Inner<T> : Base where T : struct { }
interface | IStore | public interface IStore<in T> { }
type_definition | Kind | [Flags] public enum Kind : byte { A = 1 }
''')


def only(units):
    (unit,) = units
    return unit.category, unit.name


@pytest.mark.parametrize(("category", "name", "text"), C_AND_CPP + OBJC)
def test_declaration(category, name, text):
    first, after = cfamily.parse(Source("", f"{text}\n\n#undef A\n", "objc")).units
    assert (first.category, first.name, after.start_line) == (category, name, 3)


@pytest.mark.parametrize(("category", "name", "text"), CSHARP_MEMBERS)
def test_csharp_member(category, name, text):
    (owner,) = cfamily.parse(Source("", f"class Owner\n{{\n  {text}\n}}\n", "csharp")).units
    assert only(owner.children) == (category, name)


@pytest.mark.parametrize(
    "text",
    [
        *("BENCHMARK(f)->Arg(8);", "module_init(start);", 'static_assert(1, "");', "}"),
        *("DECLARE(a)", "FLAG(int, size, 1).OnUpdate(resize);"),
    ],
)
def test_the_rest_is_misc(text):
    assert only(cfamily.parse(Source("", text, "cpp")).units) == ("misc", "")


@pytest.mark.parametrize(
    ("language", "text", "name"),
    [("cpp", "// Fills it.\nvoid Silo::fill() {\n}\n", "Silo::fill"), ("csharp", "A() {}\n", "A")],
)
def test_names_another_engines_unit(language, text, name):
    source = Source("", f"int a;\n{text}", language)
    assert cfamily.name_of(source, 7, len(source.text), "function") == name


def test_a_plain_head_reads_as_it_does_behind_an_attribute():
    """The attribute takes a head off the short cut, and changes nothing else."""
    parts = [
        ("", "", "static ", "extern ", "typedef ", "using ", "friend ", "const ", "virtual "),
        ("int ", "a *", "struct ", "struct a ", "enum a *", "a::b<c, d *> &", "a\t/* b */ ", "é "),
        ("f", "f", "F", "FF", "_f", "_f_", "__f", "A::f", "AA::BB", "operator", "int", "throw"),
        ("()", "(a)", " (int a, void (*b)(int))", "(5)", "((a))", '("a")', "(a, b) int a"),
        ("", "", " const", " const override", " try", " GUARDED"),
        (";", " {}", "\n{\n  a();\n}", "{0};", " {};", " {} > b;", "; {}", " {"),
    ]
    chance = random.Random(1)
    for _ in range(3000):
        text = "".join(map(chance.choice, parts)) + "\nint after;\n"
        plain, behind = (
            [
                (unit.category, unit.name, unit.start_line, unit.end_line)
                for unit in cfamily.parse(Source("", before + text, "cpp")).units
            ]
            for before in ("", "[[nodiscard]] ")
        )
        assert plain == behind, text
