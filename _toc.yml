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
      - file: anchored
      - file: drift
  - caption: Conclusions
    chapters:
      - file: discussion
      - file: supplement
      - file: references
  - caption: Your own model
    chapters:
      - file: try_your_own_learner
      - file: your_own_predictions
      - file: testing_the_advice
      - file: manual
      - file: this_build
