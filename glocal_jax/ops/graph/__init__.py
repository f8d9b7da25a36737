"""The graph primitives: their operands, the table of back ends, and one module for each."""
