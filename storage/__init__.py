"""The store and cache drivers, and the repositories above them."""
