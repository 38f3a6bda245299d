FROM python:3.11-slim

# An agent's workspace is searched with git.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir /source

# The team folder is mounted here. The embedding model is kept in it, so it downloads once.
RUN install -d -o 1000 -g 1000 /team
WORKDIR /team
ENV HOME=/tmp HF_HOME=/team/data/models PYTHONUNBUFFERED=1
USER 1000:1000

ENTRYPOINT ["agenthub"]
CMD ["run"]
