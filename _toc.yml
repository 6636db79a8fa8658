format: jb-book
root: index
parts:
  - caption: The study
    chapters:
      - file: abstract
      - file: introduction
      - file: methods
      - file: small_sets
      - file: size
      - file: events
      - file: flexibility
      - file: pooling
      - file: naive_bayes
      - file: simulation
  - caption: What survives a referee
    chapters:
      - file: replication
      - file: measures
      - file: certainty
      - file: rows_or_events
      - file: other_learners
  - caption: What to do instead
    chapters:
      - file: anchored
      - file: holding_out
      - file: drift
      - file: follow_up
      - file: sites
      - file: discussion
  - caption: Your own model
    chapters:
      - file: try_your_own_learner
      - file: your_own_predictions
      - file: testing_the_advice
      - file: manual
      - file: manual_advice
      - file: files
      - file: manual_learners
      - file: api
  - caption: Appendices
    chapters:
      - file: glossary
      - file: supplement
      - file: supplement_tables
      - file: references
      - file: this_build
