"""What the rows of the tables run: one module for each kind of system."""
