<h1>Mill</h1>
<?php

namespace Mill;

use Mill\Scale;

const LIMIT = 40;

/** The net weight. */
function weigh(int $bags): int
{
    return $bags * 25;
}

interface Store
{
    public function take(int $amount): int;
}

#[Entity]
class Silo implements Store
{
    use Logs;

    private int $capacity = 900;

    // Takes from the bottom.
    public function take(int $amount): int
    {
        return $amount;
    }
}

if (!function_exists('sift')) {
    function sift() {}
}
?>
<p><?= weigh(2) ?></p>
