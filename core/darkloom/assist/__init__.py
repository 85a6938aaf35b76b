"""Pretrained help with labelling: Segment Anything, and a few-shot detector."""
