"""The five protocols: plan, decide, debate, investigate and govern.

Each is an async program that drives a live run. It puts questions to agents, its members, and checks their answers.
"""
