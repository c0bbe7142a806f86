"""Files that state a problem over bits or spins: LP files, QIOToolkit's JSON, DIMACS clauses and edge lists."""
