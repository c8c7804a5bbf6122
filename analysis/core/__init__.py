"""What every analysis is made of: its definition, its needs and its result."""
