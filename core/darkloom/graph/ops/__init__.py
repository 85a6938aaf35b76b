"""The few operations that all layers are made of. Each knows its steps, forward and backward."""
