base: wser-central
title: "WSERNet's kernel size, which its paper leaves out"
figures: [snr]
claims: []
methods:
  - {name: k = 3, network: wsernet}
  - {name: k = 7, network: wsernet, kernel: 7}
  - {name: k = 31, network: wsernet, kernel: 31}
