id: wser_decision_display
label: Decision Display
category: '[WSER]'
flags: [python, need_qt_gui]

parameters:
- id: title
  label: Title
  dtype: string
  default: '""'
  hide: ${ 'none' if title else 'part' }
- id: gui_hint
  label: GUI Hint
  dtype: gui_hint
  hide: part

inputs:
- domain: message
  id: decisions

templates:
  imports: from gnuradio import wser
  make: |-
    wser.decision_display(title=${title})
    ${gui_hint() % ('self.%s.widget()' % id)}

documentation: |-
  Shows the newest decision of a Classifier: its label, its confidence and a bar for each class. It redraws ten times a second, however many decisions arrive.

  decisions: dicts with the keys label, confidence (0 to 1) and probabilities (by class), and optionally skipped. Others are logged and dropped.

  Title: shown above the label.

  GUI Hint: row, column, row span, column span, as for the QT GUI sinks. The flowgraph's Generate Options must be QT GUI.

file_format: 1
