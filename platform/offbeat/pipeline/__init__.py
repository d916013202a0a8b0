"""Read, repair, score and explain; evaluate against labels."""
