from .matching import match_genes as match_genes
