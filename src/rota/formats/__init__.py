"""Translates other systems' job files into Rota's. No other package knows those formats."""
