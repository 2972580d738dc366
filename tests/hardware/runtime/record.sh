#!/bin/sh
# Records what the programs here print on a GPU. usage: record.sh FOLDER
out=$(realpath "$1")
build=$(mktemp -d)
cd "$(dirname "$0")" || exit
for program in memory execution device faults; do
    nvcc -w -arch=sm_90 -o "$build/$program" "$program.cu" &
done
wait
for program in memory execution device; do
    timeout 30 "$build/$program" > "$out/$program.txt"
done
for fault in address misaligned assert trap shared fork; do
    echo "# $fault"
    timeout 30 "$build/faults" "$fault"
done > "$out/faults.txt"
{
    nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
    nvcc --version | grep release
} > "$out/machine.txt"
