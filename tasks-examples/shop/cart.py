def total(prices):
    return int(sum(prices))
