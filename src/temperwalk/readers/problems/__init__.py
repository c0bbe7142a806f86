"""Files that state a problem over bits or spins: QIOToolkit's JSON, DIMACS clauses and edge lists."""
