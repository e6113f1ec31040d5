"""Measures Rota beside its peers. The figures and their method are in docs/performance.md."""
