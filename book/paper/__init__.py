"""What only the book needs: the contest, the claims, and the analyses behind single chapters.

An install from a clone can import this from any folder. It is not part of the wheel.
"""
