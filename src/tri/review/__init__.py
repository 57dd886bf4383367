"""Reading finished work: whether it touches its own judge, and what a reviewer is asked and answers."""
