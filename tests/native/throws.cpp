// Throws what nothing catches, from functions with names of many shapes.
#include <cstring>
#include <stdexcept>

namespace shop {
struct Refused : std::runtime_error { using runtime_error::runtime_error; };
struct Silent : std::runtime_error {
    Silent() : runtime_error("never printed") {}
    const char *what() const noexcept override { return "its own words"; }
};

namespace {
void refuse(const char *how) {
    if (!strcmp(how, "int")) throw 7;
    if (!strcmp(how, "own-what")) throw Silent();
    throw Refused("out of stock");
}
}

template <class T> struct Till {
    void operator()(const char *how, void (*next)(const char *)) const { next(how); }
};
}

int main(int, char **arguments) {
    // An exception that is over must not be taken for the last.
    try { throw std::logic_error("caught"); } catch (const std::exception &) {}
    shop::Till<void (*)(int)>()(arguments[1], shop::refuse);
}
