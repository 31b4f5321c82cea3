GRAIN ?= rye

# Grinds the grain.
.PHONY: flour
flour: grain
	grind $(GRAIN)
