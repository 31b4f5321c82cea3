package mill

import scala.math.max

/** Anything that holds grain. */
trait Store {
  def take(amount: Int): Int
}

case class Bag(weight: Int)

class Silo(capacity: Int) extends Store {
  private var level = 0

  // Takes from the bottom.
  @inline
  def take(amount: Int): Int = {
    max(amount, 0)
  }
}

object Mill:
  type Weight = Int

  def weigh(bags: Int): Weight =
    val each = 25
    bags * each

  // Sifts the flour.
  def sift(): Unit = ()
