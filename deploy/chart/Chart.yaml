apiVersion: v2
name: rota
description: A job manager for machine-learning teams
version: 0.1.0
kubeVersion: ">=1.30.0-0"
