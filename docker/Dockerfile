# From the repository's root:
#
#   docker build -f docker/Dockerfile --target coordinator -t kernel-assay/coordinator:0.2.0 .
#   docker build -f docker/Dockerfile --target worker -t kernel-assay/worker:0.2.0 .

FROM python:3.12-slim-bookworm AS pytorch
COPY scripts/requirements-runner.txt /tmp/
# nvcc's wheels complete the CUDA that PyTorch brings, which saves a second copy of its libraries.
# The links give it the layout that compilers expect.
RUN pip install --no-cache-dir --requirement /tmp/requirements-runner.txt \
      'cuda-toolkit[cccl,crt,nvcc,nvvm]' \
 && rm /tmp/requirements-runner.txt \
 && ln -s /usr/local/lib/python3.12/site-packages/nvidia/cu13 /usr/local/cuda \
 && ln -s lib /usr/local/cuda/lib64 \
 && cd /usr/local/cuda/lib \
 && for library in *.so.*; do [ -e "${library%%.so.*}.so" ] || ln -s "$library" "${library%%.so.*}.so"; done
ENV PATH=$PATH:/usr/local/cuda/bin

FROM debian:bookworm-slim AS command-source
COPY docker/build-packages.txt /tmp/
RUN apt-get update && xargs -a /tmp/build-packages.txt apt-get install -y --no-install-recommends
COPY . /src
WORKDIR /src
RUN cmake -B build -G Ninja -DCMAKE_CXX_FLAGS=-O1 -DASSAY_BUILD_TESTS=OFF -DASSAY_BUILD_RUNNER=OFF

FROM command-source AS command-build
RUN cmake --build build --target assay && cpack --config build/CPackConfig.cmake -B dist

FROM pytorch AS worker-source
COPY docker/build-packages.txt /tmp/
RUN apt-get update && xargs -a /tmp/build-packages.txt apt-get install -y --no-install-recommends
COPY . /src
WORKDIR /src
RUN cmake -B build -G Ninja -DCMAKE_CXX_FLAGS=-O1 -DASSAY_BUILD_TESTS=OFF -DASSAY_BUILD_SERVICE=OFF \
      -DPython_EXECUTABLE=/usr/local/bin/python3 -DCMAKE_CUDA_COMPILER=/usr/local/cuda/bin/nvcc

FROM worker-source AS worker-build
RUN cmake --build build && cpack --config build/CPackConfig.cmake -B dist

# --build-context can put a folder of packages in the place of either, so that nothing is compiled.
FROM scratch AS command-package
COPY --from=command-build /src/dist/*.deb /

FROM scratch AS worker-package
COPY --from=worker-build /src/dist/*.deb /

FROM debian:bookworm-slim AS coordinator
# Not mounted, since podman's cache would not see that a mounted package has changed.
COPY --from=command-package /kernel-assay_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/*.deb \
 && apt-get clean && rm -r /var/lib/apt/lists/* /tmp/*.deb \
 && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/assay --skel /dev/null assay
USER 10001:10001
WORKDIR /var/lib/assay
VOLUME /var/lib/assay
EXPOSE 7420 7421
ENTRYPOINT ["assay"]
CMD ["--help"]

FROM pytorch AS worker
COPY --from=command-package /kernel-assay_*.deb /tmp/
COPY --from=worker-package /kernel-assay-worker_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends tini /tmp/*.deb \
 && apt-get clean && rm -r /var/lib/apt/lists/* /tmp/*.deb \
 && assay-setup-python --use /usr/local/bin/python3 \
 && useradd --uid 10002 --user-group --create-home --home-dir /scratch --skel /dev/null assay-worker
# NVIDIA_VISIBLE_DEVICES stays unset, so that a container has only the cards that it was given.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility NVIDIA_REQUIRE_CUDA="cuda>=13.0" TMPDIR=/scratch
USER 10002:10002
WORKDIR /scratch
VOLUME /scratch
EXPOSE 7422
# tini collects what a killed sandbox leaves, and passes SIGTERM to the worker alone.
ENTRYPOINT ["tini", "--", "assay"]
CMD ["--help"]
