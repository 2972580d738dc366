// Programs here hold several scenarios, chosen by the first argument. Each checks itself.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#define EXPECT(...) \
    ((__VA_ARGS__) ? void() : (std::printf("line %d: %s\n", __LINE__, #__VA_ARGS__), std::exit(2)))
#define OK(...) EXPECT((__VA_ARGS__) == cudaSuccess)
#define SCENARIO(name) \
    void name();       \
    const bool name##_listed = scenarios.emplace(#name, name).second; \
    void name()

static std::map<std::string, void (*)()> scenarios;
static char** arguments;

int main(int, char** given) {
    arguments = given;
    scenarios.at(given[1])();
    std::puts("passed");
}
