# From the repository's root: docker build -f deploy/Dockerfile -t rota .
FROM node:22-slim AS console
COPY console /source/console
RUN cd /source/console && npm ci --omit=dev && npm run build

FROM python:3.12-slim AS build
COPY pyproject.toml hatch_build.py README.md /source/
COPY src /source/src
COPY --from=console /source/src /source/src
RUN python -m venv /opt/rota && /opt/rota/bin/pip install --no-cache-dir '/source[all]'

FROM python:3.12-slim
COPY --from=build /opt/rota /opt/rota
RUN install -d -o 65532 -g 65532 /var/lib/rota
ENV PATH=/opt/rota/bin:$PATH ROTA_HOME=/var/lib/rota/home MALLOC_ARENA_MAX=1
USER 65532:65532
CMD ["python", "-m", "rota.server"]
