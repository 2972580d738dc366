#!/bin/sh
# Runs the microbenchmarks on a GPU: sh record.sh > results.csv
set -eu
cd "$(dirname "$0")"
build=$(mktemp -d)
trap 'rm -r "$build"' EXIT

card=$(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader | sed 's/, /; driver /')
echo "# $card; $(nvcc --version | grep release)"
echo quantity,value,unit
for program in launches memory instructions; do
    nvcc -arch=native "$program.cu" -o "$build/$program"
    "$build/$program"
done
