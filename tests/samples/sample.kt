package mill

import kotlin.math.max

// The most bags on a cart.
const val LIMIT = 40

typealias Weight = Int

data class Bag(val weight: Int)

/** Anything that holds grain. */
interface Store {
    fun take(amount: Int): Int
}

class Silo(private val capacity: Int) : Store {
    var level = 0

    // Takes from the bottom.
    @Synchronized
    override fun take(amount: Int): Int {
        return max(amount, 0)
    }

    companion object {
        fun build() = Silo(900)
    }
}

object Mill {
    init {
        println("ready")
    }
}

fun Int.weigh(): Weight = this * 25
