// What valid and invalid memory calls return.
#include <cstdlib>

#include "show.h"

__device__ int table[8] = {1, 2, 3};
__constant__ float weights[4];
__managed__ int counter = 5;
int not_a_symbol;

constexpr auto H2D = cudaMemcpyHostToDevice, D2H = cudaMemcpyDeviceToHost;
constexpr auto D2D = cudaMemcpyDeviceToDevice, H2H = cudaMemcpyHostToHost;
char *device, *other, *pinned, *managed, *freed, host[8192], host2[8192];
void* p;
size_t size, pitch;
unsigned flags;
int value;

void attributes(const char* name, const void* pointer) {
    cudaPointerAttributes a{};
    int status = cudaPointerGetAttributes(&a, pointer);
    auto kind = [&](void* found) { return !found ? "null" : found == pointer ? "same" : "other"; };
    std::printf("%s: %d, type %d, device %d, device pointer %s, host pointer %s\n", name, status,
                a.type, a.device, kind(a.devicePointer), kind(a.hostPointer));
}

void allocation() {
    CALL(cudaMalloc(&device, 4096));
    CALL(cudaMalloc(&other, 1000));
    CALL(cudaMallocHost(&pinned, 4096));
    CALL(cudaMallocManaged(&managed, 4096));
    VALUE((size_t)other % 256);
    CALL(cudaMalloc((void**)nullptr, 4));
    p = host;
    CALL(cudaMalloc(&p, 0));
    VALUE(p == nullptr);
    p = host;
    CALL(cudaMalloc(&p, size_t(1) << 45));
    VALUE(p == nullptr);
    CALL(cudaMalloc(&p, ~size_t(0)));
    CALL(cudaMallocHost(&p, 0));
    CALL(cudaMallocManaged(&p, 0));
    CALL(cudaMallocManaged(&p, 16, 0));
    CALL(cudaMallocManaged(&p, 16, 3));
    CALL(cudaMallocManaged(&p, 16, cudaMemAttachHost));
    CALL(cudaFreeHost(p));
    CALL(cudaHostAlloc(&p, 16, 0x80));
    CALL(cudaHostAlloc(&p, 16, cudaHostAllocPortable | cudaHostAllocWriteCombined));
    CALL(cudaHostGetFlags(&flags, p));
    VALUE(flags);
    CALL(cudaFree(p));
    CALL(cudaHostGetFlags(&flags, pinned + 4));
    VALUE(flags);
    CALL(cudaHostGetFlags(&flags, host));
    CALL(cudaHostGetFlags(&flags, device));
    CALL(cudaHostGetDevicePointer(&p, pinned + 8, 0));
    VALUE(p == pinned + 8);
    CALL(cudaHostGetDevicePointer(&p, pinned, 1));
    CALL(cudaHostGetDevicePointer(&p, host, 0));
    CALL(cudaHostGetDevicePointer(&p, device, 0));
    CALL(cudaHostGetDevicePointer(&p, managed, 0));
    CALL(cudaFree(nullptr));
    CALL(cudaFreeHost(nullptr));
    CALL(cudaFree(host));
    CALL(cudaFree(device + 256));
    CALL(cudaFreeHost(host));
    CALL(cudaFreeHost(device));
    CALL(cudaMemGetInfo(nullptr, nullptr));
    for (size_t width : {0, 1, 512, 513, 5000}) {
        CALL(cudaMallocPitch(&p, &pitch, width, 3));
        VALUE(pitch);
    }
    CALL(cudaMallocPitch(&p, nullptr, 4, 4));
    cudaPitchedPtr box;
    CALL(cudaMalloc3D(&box, make_cudaExtent(100, 3, 2)));
    VALUE(box.pitch), VALUE(box.xsize), VALUE(box.ysize);
    CALL(cudaMalloc(&freed, 64 << 20));
    CALL(cudaFree(freed));
    CALL(cudaFree(freed));
    CALL(cudaMemcpy(freed, host, 4, H2D));
    CALL(cudaMemset(freed, 0, 4));
    attributes("freed", freed), attributes("device", device + 5), attributes("pinned", pinned + 5);
    attributes("managed", managed + 5), attributes("host", host), attributes("null", nullptr);
    CALL(cudaPointerGetAttributes(nullptr, device));
}

void copies() {
    const char* names[] = {"host", "pinned", "managed", "device"};
    char* places[] = {host, pinned, managed, device};
    for (int to = 0; to < 4; ++to)
        for (int from = 0; from < 4; ++from) {
            std::printf("%s to %s, by kind:", names[from], names[to]);
            for (int kind = 0; kind < 6; ++kind)
                std::printf(" %d", cudaMemcpy(places[to], places[from] + 64, 16, (cudaMemcpyKind)kind));
            std::printf("\n");
        }
    cudaGetLastError();
    CALL(cudaMemcpy(other, host, 1001, H2D));
    CALL(cudaMemcpy(host, other + 1, 1000, D2H));
    CALL(cudaMemcpy(other, device, 4096, D2D));
    CALL(cudaMemcpy(device, pinned + 1, 4096, H2D));
    CALL(cudaMemcpy(nullptr, nullptr, 0, H2D));
    CALL(cudaMemcpy(nullptr, host, 4, H2D));
    CALL(cudaMemcpy(device, nullptr, 4, H2D));
    CALL(cudaMemcpy(nullptr, device, 4, D2H));
    CALL(cudaMemcpyAsync(other, host, 1001, H2D));
    CALL(cudaMemcpyPeer(other, 0, device, 0, 16));
    CALL(cudaMemcpyPeer(other, 7, device, 0, 16));
    CALL(cudaMemcpy2D(device, 512, host, 100, 100, 8, H2D));
    CALL(cudaMemcpy2D(device, 512, host, 100, 100, 9, H2D));
    CALL(cudaMemcpy2D(device, 50, host, 100, 100, 2, H2D));
    CALL(cudaMemcpy2D(device, 512, host, 50, 100, 2, H2D));
    CALL(cudaMemcpy2D(device, 50, host, 50, 100, 1, H2D));
    CALL(cudaMemcpy2D(device, 512, host, 100, 0, 2, H2D));
    CALL(cudaMemcpy2D(device, 512, host, 100, 100, 2, (cudaMemcpyKind)9));
    cudaMemcpy3DParms box{};
    CALL(cudaMemcpy3D(nullptr));
    CALL(cudaMemcpy3D(&box));
    box.srcPtr = make_cudaPitchedPtr(host, 16, 16, 4);
    box.dstPtr = make_cudaPitchedPtr(device, 512, 16, 4);
    box.extent = make_cudaExtent(16, 4, 2), box.kind = H2D;
    CALL(cudaMemcpy3D(&box));
    CALL(box.extent.depth = 3, cudaMemcpy3D(&box));
    CALL(box.extent = make_cudaExtent(17, 4, 2), cudaMemcpy3D(&box));
    CALL(box.extent = make_cudaExtent(16, 5, 2), cudaMemcpy3D(&box));
    CALL(cudaMemset(other, 1, 1000));
    CALL(cudaMemset(other, 1, 1001));
    CALL(cudaMemset(host, 1, 4));
    CALL(cudaMemset(pinned, 1, 4));
    CALL(cudaMemset(managed, 0x1ff, 4));
    VALUE(managed[3]);
    CALL(cudaMemset(nullptr, 1, 0));
    CALL(cudaMemset(nullptr, 1, 4));
    CALL(cudaMemset2D(device, 512, 0, 100, 8));
    CALL(cudaMemset2D(device, 512, 0, 100, 9));
    CALL(cudaMemset2D(device, 50, 0, 100, 2));
    CALL(cudaMemset3D(box.dstPtr, 0, make_cudaExtent(16, 4, 2)));
    CALL(cudaMemset3D(box.dstPtr, 0, make_cudaExtent(16, 4, 3)));
}

void symbols() {
    CALL(cudaMemcpyFromSymbol(&value, table, 4, 8));
    VALUE(value);
    CALL(cudaMemcpyToSymbol(table, host, 32));
    CALL(cudaMemcpyToSymbol(table, host, 33));
    CALL(cudaMemcpyToSymbol(table, host, 4, 32));
    CALL(cudaMemcpyToSymbol(table, host, 4, 0, D2H));
    CALL(cudaMemcpyToSymbol(table, device, 4, 0, D2D));
    CALL(cudaMemcpyToSymbol(weights, host, 16, 0, cudaMemcpyDefault));
    CALL(cudaMemcpyFromSymbol(host, table, 4, 0, H2D));
    CALL(cudaMemcpyToSymbol(not_a_symbol, host, 4));
    CALL(cudaMemcpyToSymbol(not_a_symbol, host, 0));
    CALL(cudaMemcpyToSymbol("table", host, 4));
    CALL(cudaMemcpy(table, host, 4, H2D));
    CALL(cudaGetSymbolSize(&size, weights));
    VALUE(size);
    CALL(cudaGetSymbolSize(&size, not_a_symbol));
    CALL(cudaGetSymbolAddress(&p, not_a_symbol));
    CALL(cudaGetSymbolAddress(&p, table));
    attributes("symbol", p), attributes("managed variable", &counter);
    VALUE(counter);
    CALL(cudaMemcpyFromSymbol(&value, counter, 4));
    VALUE(value);
}

void registration() {
    char* buffer = (char*)std::malloc(20000);
    CALL(cudaHostRegister(buffer, 10000, cudaHostRegisterMapped));
    CALL(cudaHostRegister(buffer, 10000, 0));
    CALL(cudaHostRegister(buffer + 5000, 10000, 0));
    CALL(cudaHostRegister(buffer + 10000, 5000, 0));
    attributes("registered", buffer + 4);
    CALL(cudaHostGetDevicePointer(&p, buffer, 0));
    VALUE(p == buffer);
    CALL(cudaHostGetFlags(&flags, buffer));
    VALUE(flags);
    CALL(cudaFreeHost(buffer));
    CALL(cudaHostUnregister(buffer + 4));
    CALL(cudaHostUnregister(buffer));
    CALL(cudaHostUnregister(buffer));
    CALL(cudaHostUnregister(buffer + 10000));
    CALL(cudaHostUnregister(pinned));
    CALL(cudaHostUnregister(nullptr));
    CALL(cudaHostRegister(nullptr, 16, 0));
    CALL(cudaHostRegister(buffer, 0, 0));
    CALL(cudaHostRegister(buffer, 16, 0x100));
    CALL(cudaHostRegister(pinned, 16, 0));
    CALL(cudaHostRegister(device, 16, 0));
}

void advice() {
    cudaMemLocation gpu{cudaMemLocationTypeDevice, 0}, absent{cudaMemLocationTypeDevice, 7};
    cudaMemLocation cpu{cudaMemLocationTypeHost, 0}, nowhere{};
    auto ranges = [] {
        for (int attribute = 1; attribute <= 4; ++attribute) {
            CALL(cudaMemRangeGetAttribute(&value, 4, (cudaMemRangeAttribute)attribute, managed, 4096));
            VALUE(value);
        }
    };
    ranges();
    CALL(cudaMemPrefetchAsync(managed, 4096, gpu, 0));
    CALL(cudaMemPrefetchAsync(managed, 4096, cpu, 0));
    CALL(cudaMemPrefetchAsync(managed, 4096, absent, 0));
    CALL(cudaMemPrefetchAsync(managed, 4096, nowhere, 0));
    CALL(cudaMemPrefetchAsync(managed, 0, gpu, 0));
    CALL(cudaMemPrefetchAsync(device, 4096, gpu, 0));
    CALL(cudaMemAdvise(managed, 4096, cudaMemAdviseSetReadMostly, nowhere));
    CALL(cudaMemAdvise(managed, 4096, cudaMemAdviseSetReadMostly, gpu));
    CALL(cudaMemAdvise(managed, 4096, cudaMemAdviseSetPreferredLocation, cpu));
    CALL(cudaMemAdvise(managed, 4096, cudaMemAdviseSetAccessedBy, gpu));
    CALL(cudaMemAdvise(managed, 4096, cudaMemAdviseSetAccessedBy, absent));
    CALL(cudaMemAdvise(managed, 4096, (cudaMemoryAdvise)9, gpu));
    CALL(cudaMemAdvise(device, 4096, cudaMemAdviseSetReadMostly, gpu));
    CALL(cudaDeviceSynchronize());
    ranges();
    CALL(cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachGlobal));
    CALL(cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachSingle));
    CALL(cudaStreamAttachMemAsync(0, device, 0, cudaMemAttachGlobal));
}

void pools() {
    cudaMemPool_t standard, current, own;
    unsigned long long bytes = 1 << 20;
    CALL(cudaDeviceGetDefaultMemPool(&standard, 0));
    CALL(cudaDeviceGetDefaultMemPool(&current, 7));
    CALL(cudaDeviceGetMemPool(&current, 0));
    VALUE(current == standard);
    CALL(cudaMemPoolSetAttribute(standard, cudaMemPoolAttrReleaseThreshold, &bytes));
    CALL(cudaMallocAsync(&p, 0, 0));
    CALL(cudaMallocAsync(&p, size_t(1) << 45, 0));
    CALL(cudaMallocAsync(&p, 1000, 0));
    CALL(cudaMemPoolGetAttribute(standard, cudaMemPoolAttrUsedMemCurrent, &bytes));
    VALUE(bytes);
    CALL(cudaMemPoolSetAttribute(standard, cudaMemPoolAttrUsedMemCurrent, &bytes));
    CALL(cudaFreeAsync(p, 0));
    CALL(cudaStreamSynchronize(0));
    CALL(cudaFreeAsync(p, 0));
    for (int attribute : {4, 7, 8}) {
        CALL(cudaMemPoolGetAttribute(standard, (cudaMemPoolAttr)attribute, &bytes));
        VALUE(bytes);
    }
    CALL(cudaMemPoolGetAttribute(standard, cudaMemPoolReuseAllowOpportunistic, &value));
    VALUE(value);
    CALL(cudaFreeAsync(nullptr, 0));
    CALL(cudaFreeAsync(host, 0));
    CALL(cudaFreeAsync(other, 0));
    CALL(cudaMemPoolTrimTo(standard, 0));
    CALL(cudaMemPoolDestroy(standard));
    cudaMemPoolProps properties{};
    CALL(cudaMemPoolCreate(&own, &properties));
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, 0};
    CALL(cudaMemPoolCreate(&own, &properties));
    CALL(cudaMallocFromPoolAsync(&p, 64, own, 0));
    CALL(cudaFree(p));
    CALL(cudaDeviceSetMemPool(0, own));
    CALL(cudaMemPoolDestroy(own));
    CALL(cudaDeviceGetMemPool(&current, 0));
    VALUE(current == standard);
}

int main() {
    allocation(), copies(), symbols(), registration(), advice(), pools();
    CALL(cudaDeviceReset());
    CALL(cudaFree(device));
    CALL(cudaMemcpyFromSymbol(&value, table, 4, 8));
    VALUE(value);
}
