"""What the team may remember where: the audience rule, notes and forgetting."""
