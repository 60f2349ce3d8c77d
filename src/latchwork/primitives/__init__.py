"""The public primitives. Each is a set of recipes, written once for both drivers.

What several of them share is in `holding/`, which builds on `guarding/`, and that on `base/`.
"""
