"""Gaussian models of clusters that the groups displace, in plain numpy."""
