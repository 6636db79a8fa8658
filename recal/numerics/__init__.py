"""Arrays in, arrays out. In every kernel the leading axis is the repeat."""
