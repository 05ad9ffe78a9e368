// Package clients tests the clients for Python, Java and C++ against the real binary. Run it with
// make test-clients: under a plain go test it skips, also in CI.
//
// Each language's folder has a script, install, which builds the package and installs it in a folder
// outside the checkout. Against that it builds the programs that the tests run:
//
//   - example is the example of the client's README.
//   - checks tests what only this language has, such as data frames or records.
//   - driver reads a command of JSON from each line, makes the call, and writes a line with the
//     body that HTTP would give. A time is written as {"micros": N}. The type command lists the keys.
//
// The first two take a node's address from TRAWL_ADDRESS.
package clients
