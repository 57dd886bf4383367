"""`tri debate`: experts propose, critics attack, and a judge fuses what stands."""
