"""Building a station’s rules, and trying them."""
