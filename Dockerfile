FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/exactsend \
    && /opt/exactsend/bin/pip install --no-cache-dir --constraint /source/requirements.txt /source

FROM python:3.11-slim
RUN useradd --system --uid 10001 exactsend && install --directory --owner exactsend --mode 700 /var/lib/exactsend
COPY --from=build /opt/exactsend /opt/exactsend
ENV PATH=/opt/exactsend/bin:$PATH EXACTSEND_HOME=/var/lib/exactsend
USER exactsend
WORKDIR /var/lib/exactsend
# The keys live here. Without them, no stored approval can be checked.
VOLUME /var/lib/exactsend
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["exactsend"]
CMD ["serve", "--bind", "0.0.0.0:8000"]
