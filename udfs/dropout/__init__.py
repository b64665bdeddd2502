"""When GPS goes dark: noticing, estimating, and recovering."""
