"""DADA: one pre-trained detector for any series (Shentu et al., ICLR 2025)."""
