"""The definition of every kernel, written once for NumPy and CuPy.

A kernel writes into arrays that it is given. As in Darknet, derivatives (`dx`, `dy`) and
gradients point downhill, and gradients are added up until the update clears them.
"""
