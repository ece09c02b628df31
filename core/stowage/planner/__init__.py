"""Plans: goals, the search for moves, and their ordering into steps that are each valid."""
