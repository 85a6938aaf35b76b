"""Ops, and the compiler that turns a graph of them into a runnable plan."""
