"""The model behind estimated cluster power."""
