/* Copyright the mill. */
package mill;

import java.util.List;

/** A store for one grain. */
@Deprecated
public class Silo {
    private int capacity = 900;
    private int level;

    static {
        System.loadLibrary("scale");
    }

    public Silo() {}

    /** Takes from the bottom. */
    @Override
    public int take(int amount) {
        return amount;
    } // never negative

    enum Grain { RYE, OATS }

    enum Door {
        NORTH,
        SOUTH;

        boolean isOpen() {
            return true;
        }
    }

    interface Store {
        void fill();
        void empty();
    }

    record Bag(int weight) {}
}
