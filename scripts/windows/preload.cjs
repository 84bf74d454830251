// Loaded into each node.exe under Wine, to make up for two things that Wine 8 lacks.

const fs = require('node:fs')

// It has no options for TCP keep-alive, so Node's `fetch` could not connect.
const { noDeprecation } = process
process.noDeprecation = true
process.binding('tcp_wrap').TCP.prototype.setKeepAlive = () => 0
process.noDeprecation = noDeprecation

// A removed file keeps its name until it is closed, so a test could not clean up while Node still has a Blob's file open.
const { rmSync } = fs
fs.rmSync = (...given) => {
  try {
    rmSync(...given)
  } catch (error) {
    if (error.code !== 'ENOTEMPTY') throw error
  }
}

// Some tests count the modules that were loaded.
delete require.cache[__filename]
