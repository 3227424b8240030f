"""The commands as Python functions. `derive` exports them."""
