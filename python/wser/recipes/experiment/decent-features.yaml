base: decent-svm
title: "DecentAMC, Table 2 and Fig. 6: cumulants"
measures: cumulants
focus_snr_db: 18
note: Ideal values are of the symbols. Frames hold only 16 symbols, pulse-shaped and faded.
methods: []
claims: []
