# PyVISA-sim's stand-in for an analyser, wired to a filter with a gain of 0.95 and a cut-off of 1,600 Hz.
spec: "1.1"
resources:
  ASRL1::INSTR: {device: analyser}
devices:
  analyser:
    eom:
      ASRL INSTR: {q: "\n", r: "\n"}
    error: ERROR
    dialogues:
      - {q: "MEAS:GAIN? 100", r: "{RANDOM(0.931, 0.965, 1):.4f}"}
      - {q: "MEAS:GAIN? 200", r: "{RANDOM(0.926, 0.960, 1):.4f}"}
      - {q: "MEAS:GAIN? 500", r: "{RANDOM(0.890, 0.924, 1):.4f}"}
      - {q: "MEAS:GAIN? 1000", r: "{RANDOM(0.789, 0.823, 1):.4f}"}
      - {q: "MEAS:GAIN? 2000", r: "{RANDOM(0.576, 0.610, 1):.4f}"}
      - {q: "MEAS:GAIN? 5000", r: "{RANDOM(0.273, 0.307, 1):.4f}"}
      - {q: "MEAS:GAIN? 10000", r: "{RANDOM(0.133, 0.167, 1):.4f}"}
      - {q: "MEAS:GAIN? 20000", r: "{RANDOM(0.059, 0.093, 1):.4f}"}
