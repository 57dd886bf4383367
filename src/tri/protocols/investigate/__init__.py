"""`tri investigate`: a team works on a lasting case, and evidence settles it."""
