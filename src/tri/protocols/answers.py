from tri.answers import A, Answer, Choices, Invalid, Score, Text, each_once, faults_in, parse, schema_of

__all__ = ["A", "Answer", "Choices", "Invalid", "Score", "Text", "each_once", "faults_in", "parse", "schema_of"]
