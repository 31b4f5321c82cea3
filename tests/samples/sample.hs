module Mill where

import Data.List (sort)

data Grain = Rye | Oats
  deriving Show

-- | The net weight.
weigh :: Int -> Int
weigh 0 = 0
weigh bags = bags * 25

instance Show a => Store (Silo a) where
  fill silo = silo
