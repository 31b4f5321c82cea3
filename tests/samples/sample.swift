import Foundation

let limit = 40

enum Grain {
    case rye
    case oats
}

/// Anything that holds grain.
protocol Store {
    func take(amount: Int) -> Int
}

struct Bag {
    var weight: Int

    var isHeavy: Bool {
        weight > 25
    }
}

final class Silo {
    init() {}
}

extension Silo: Store {
    // Takes from the bottom.
    @discardableResult
    func take(amount: Int) -> Int {
        return amount
    }
}

func weigh(bags: Int) -> Int {
    bags * 25
}
