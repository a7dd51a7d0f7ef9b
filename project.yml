title: "spacy-el: entity linking for spaCy"
description: >
  Pretrains a linker on Wikipedia, fine-tunes it and packages it. Set a variable after a dot, as in
  `spacy project run pretrain . --vars.dump simplewiki --vars.steps 3000`.

vars:
  # "excerpt" (106 articles, from PyPI), a wiki's name such as simplewiki, or a file, folder or glob.
  dump: "excerpt"
  # The wiki whose tables the kb workflow reads.
  wiki: "enwiki"
  # For downloads: your email address or URL, which Wikimedia asks for, and a server in place of Wikimedia's.
  contact: ""
  mirror: ""
  # Names the folders under corpus/ and training/.
  name: "wikipedia"
  workers: 2
  # A recogniser for unlinked names and their types, and the share of the chunks that it labels.
  ner: ""
  ner_share: ""
  # The paper runs one over all text. The end-to-end workflow uses these unless the two above are set.
  paper_ner: "hf:dslim/bert-base-NER"
  paper_ner_share: 1.0
  config: "configs/small.cfg"
  # Empty sizes small.cfg's run to the corpus, and leaves any other config its own number.
  steps: ""
  # Further settings for `spacy-el pretrain`, such as "pretrain.texts_per_batch=8 system.seed=1".
  pretrain_overrides: ""
  gpu_id: -1
  # What to do with an earlier pretraining run of this name: "resume" or "overwrite".
  existing: "resume"

  # The pipeline that fine-tuning starts from, and that `package` builds.
  pipeline: "training/${vars.name}/model-best"
  version: "0.1.0"

  aida: "assets/aida"
  aida_config: "configs/fine_tune.cfg"
  # PPRforNED, YAGO means or a p(e|m) file; empty for the model's own aliases.
  aliases: ""
  redirects: ""
  tac: "assets/tac"
  tac_folds: 5
  # Further settings for `spacy train`, such as "training.max_steps=100 training.dropout=0.1".
  overrides: ""

  # A converted AIDA, such as corpus/aida, for the studies of context and of fine-tuning.
  ablations_aida: ""

  # Further dumps and JSONL for the starter, and a folder of Wikimedia's tables to merge its titles by.
  starter_sources: ""
  starter_tables: ""
  # Annotated news that the starter is calibrated on, as .spacy or JSONL files.
  starter_dev: ""
  starter_ner: "hf:dslim/bert-base-NER"
  starter_ner_share: 0.008
  starter_ner_share_jsonl: 0.6
  starter_steps: 3600
  # The students, which need torch 2.9. These suit a GPU, and would take a CPU days.
  # For half an hour of a CPU, take a share of 0.008 and 1,536 pieces.
  student_ner_share: 1.0
  student_batch_pieces: 65536
  student_steps: 5000
  starter_heads_steps: 4600

  # For each language of the multilingual weights, TABLES=TEXTS: a wiki's tables, and its dump or linked JSONL.
  multilingual_sources: ""
  # Likewise TABLES=TEXTS, but texts that are not trained on, to calibrate the weights.
  multilingual_dev: ""
  multilingual_encoder: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
  multilingual_ner: "xx_ent_wiki_sm"
  multilingual_steps: 1500
  # Converted corpora, one for each language.
  multilingual_student_corpora: ""
  multilingual_student_steps: 3500

  # For the kinds, joins and matcher: the benchmarks' folder, whose wikipedia-tables/ has classes and descriptions.
  labelled_data: "assets"
  joins_lists: 2000

directories: ["assets", "corpus", "training", "metrics", "packages"]

workflows:
  pretrain: [convert, train]
  kb: [download-tables, build-kb]
  aida: [convert-aida, fine-tune-aida]
  tac: [convert-tac, fine-tune-tac]
  end-to-end: [convert-aida, convert-recognised, train-width64, fine-tune-end-to-end]
  ablations: [convert, run-ablations]
  starter: [starter-teacher, starter-student, starter-heads]

# No command lists dependencies or outputs: spaCy would read each whole into memory to hash it.
commands:
  - name: convert
    help: "Fetch the dump if needed, and convert it to DocBin shards and a knowledge base"
    script:
      - >-
        python scripts/convert_dump.py "${vars.dump}" -o "corpus/${vars.name}" --workers ${vars.workers}
        "--ner=${vars.ner}" --ner-share=${vars.ner_share} "--contact=${vars.contact}" "--mirror=${vars.mirror}"

  - name: train
    help: "Pretrain on the converted dump"
    script:
      - >-
        python scripts/pretrain.py "${vars.config}" "training/${vars.name}" "corpus/${vars.name}" "${vars.steps}"
        --${vars.existing} --gpu-id ${vars.gpu_id} --settings ${vars.pretrain_overrides}

  - name: download-tables
    help: "Fetch a Wikipedia's tables of pages, redirects and clicks"
    script:
      - >-
        python scripts/workflow.py spacy-el download "${vars.wiki}" --tables -o "assets/${vars.wiki}-tables"
        "--contact=${vars.contact}" "--mirror=${vars.mirror}"

  - name: build-kb
    help: "Build a knowledge base of all of a Wikipedia from its tables, with no training"
    script:
      - >-
        python scripts/workflow.py spacy-el kb build "assets/${vars.wiki}-tables" -o "corpus/kb/${vars.wiki}"
        --base starter

  - name: package
    help: "Build the pipeline's wheel"
    script:
      - >-
        python scripts/workflow.py --needs "${vars.pipeline}" "Run the pretrain workflow, or set --vars.pipeline."
        spacy package "${vars.pipeline}" packages --name "el_${vars.name}" --version "${vars.version}"
        --build wheel --force

  - name: convert-aida
    help: "Convert AIDA CoNLL-YAGO"
    script:
      - >-
        python scripts/workflow.py --needs "${vars.aida}"
        "AIDA's text is licensed. Get AIDA-YAGO2-annotations.tsv from the AIDA downloads of the Max Planck
        Institute for Informatics, and eng.train, eng.testa and eng.testb (CoNLL-2003, built from the Reuters
        corpus that NIST distributes). Put them in that folder, or set --vars.aida."
        spacy-el convert aida "${vars.aida}" -o corpus/aida

  - name: fine-tune-aida
    help: "Fine-tune on AIDA, choosing on testa, and score testb"
    script:
      - >-
        python scripts/workflow.py --needs "${vars.pipeline}" "Run the pretrain workflow, or set --vars.pipeline."
        spacy train "${vars.aida_config}" -o training/aida --system.gpu_id ${vars.gpu_id}
        --paths.weights "${vars.pipeline}" --paths.train corpus/aida/train.spacy
        --paths.dev corpus/aida/testa.spacy "--paths.aliases=${vars.aliases}"
        "--paths.redirects=${vars.redirects}" --settings ${vars.overrides}
      - >-
        python scripts/workflow.py spacy-el evaluate training/aida/model-best corpus/aida/testb.spacy
        "--aliases=${vars.aliases}" "--redirects=${vars.redirects}" --output metrics/aida.json
        --report metrics/aida.html

  - name: convert-tac
    help: "Convert TAC-KBP 2010"
    script:
      - >-
        python scripts/workflow.py --needs "${vars.tac}"
        "TAC-KBP is licensed. Get the 2010 entity linking queries, links and source documents, and the
        reference knowledge base, from the Linguistic Data Consortium. Put them in that folder, or set --vars.tac."
        spacy-el convert tac "${vars.tac}" -o corpus/tac --folds ${vars.tac_folds}

  - name: fine-tune-tac
    help: "Fine-tune on TAC's training queries, and score its test queries"
    script:
      - >-
        python scripts/workflow.py --needs "${vars.pipeline}" "Run the pretrain workflow, or set --vars.pipeline."
        spacy train configs/tac.cfg -o training/tac --system.gpu_id ${vars.gpu_id} --paths.weights "${vars.pipeline}"
        --paths.kb corpus/tac/kb --paths.train corpus/tac/train.spacy --paths.dev corpus/tac/fold-1/dev.spacy
        --settings ${vars.overrides}
      # The last model, since the development fold is part of the training set.
      - >-
        python scripts/workflow.py spacy-el evaluate training/tac/model-last corpus/tac/test.spacy
        --output metrics/tac.json --report metrics/tac.html

  - name: convert-recognised
    help: "Like convert, with the paper's recogniser pass for unlinked mentions"
    script:
      - >-
        python scripts/convert_dump.py "${vars.dump}" -o "corpus/${vars.name}" --workers ${vars.workers}
        "--ner=${vars.paper_ner}" --ner-share=${vars.paper_ner_share} "--ner=${vars.ner}"
        --ner-share=${vars.ner_share} "--contact=${vars.contact}" "--mirror=${vars.mirror}"

  - name: train-width64
    help: "Pretrain the paper's model for end-to-end linking: a full softmax at entity width 64"
    script:
      - >-
        python scripts/pretrain.py configs/paper_width64.cfg "training/${vars.name}-width64" "corpus/${vars.name}"
        "${vars.steps}" --${vars.existing} --gpu-id ${vars.gpu_id} --settings ${vars.pretrain_overrides}

  - name: fine-tune-end-to-end
    help: "Fine-tune it on AIDA without an alias table, and score testb"
    script:
      - >-
        python scripts/workflow.py spacy train configs/aida_end_to_end.cfg -o training/end-to-end
        --system.gpu_id ${vars.gpu_id} --paths.weights "training/${vars.name}-width64/model-best"
        --paths.train corpus/aida/train.spacy --paths.dev corpus/aida/testa.spacy
        "--paths.redirects=${vars.redirects}" --settings ${vars.overrides}
      - >-
        python scripts/workflow.py spacy-el evaluate training/end-to-end/model-best corpus/aida/testb.spacy
        "--redirects=${vars.redirects}" --output metrics/end-to-end.json --report metrics/end-to-end.html

  - name: run-ablations
    help: "Run the paper's studies, and write a table and a chart"
    script:
      - >-
        python -m benchmarks.paper.ablations "corpus/${vars.name}" -o training/ablations --gpu-id ${vars.gpu_id}
        "--aida=${vars.ablations_aida}"

  - name: starter-teacher
    help: "Rebuild the starter's entities from the dump, and train its heads on the large encoder"
    script:
      - >-
        python scripts/convert_dump.py "${vars.dump}" ${vars.starter_sources} -o corpus/starter
        --workers ${vars.workers} "--ner=${vars.starter_ner}" --ner-share=${vars.starter_ner_share}
        --ner-share-jsonl=${vars.starter_ner_share_jsonl} "--contact=${vars.contact}" "--mirror=${vars.mirror}"
      - python scripts/workflow.py spacy-el kb build ${vars.starter_tables} corpus/starter/kb -o corpus/kb/starter
      - >-
        python scripts/pretrain.py configs/small.cfg training/starter corpus/starter "${vars.starter_steps}"
        --${vars.existing} --gpu-id ${vars.gpu_id} --paths.kb corpus/kb/starter
        --pretrain.keep_topic_space true --pretrain.n_workers 1 --training.eval_frequency 2000
      - python scripts/pack_starter.py training/starter/model-last training/starter/en.zip --corpus corpus/starter

  - name: starter-student
    help: "Distil those weights into the starter's small encoder"
    script:
      - >-
        python scripts/convert_dump.py "${vars.dump}" ${vars.starter_sources} -o corpus/student
        --workers ${vars.workers} "--ner=${vars.starter_ner}" --ner-share=${vars.student_ner_share}
        --gpu-id ${vars.gpu_id} "--contact=${vars.contact}" "--mirror=${vars.mirror}"
      - >-
        python scripts/distil_encoder.py training/starter/en.zip corpus/student -o training/starter/student.zip
        --checkpoint training/starter/student.pt --${vars.existing} --steps ${vars.student_steps}
        --batch-pieces ${vars.student_batch_pieces} --gpu-id ${vars.gpu_id}

  - name: starter-heads
    help: "Train the linking heads on that encoder, and pack and calibrate the starter"
    script:
      - >-
        python scripts/workflow.py spacy-el pretrain configs/small.cfg -o training/starter-heads --${vars.existing}
        --gpu-id ${vars.gpu_id} --paths.corpus corpus/starter --paths.kb corpus/kb/starter
        --paths.weights training/starter/student.zip --system.seed 1 --training.optimizer.learn_rate 6e-4
        --training.max_steps ${vars.starter_heads_steps} --training.eval_frequency 5000
        --components.entity_linker_pt.model.learning.train_tagger false
      - >-
        python scripts/pack_starter.py training/starter-heads/model-last spacy_el/starter/en.zip
        --corpus corpus/starter --dev ${vars.starter_dev}

  - name: kinds
    help: "Retrain the classifier of kinds, on the texts that starter-teacher has converted"
    script:
      - python scripts/train_kinds.py "${vars.labelled_data}" corpus/starter --output spacy_el/model/kinds.safetensors

  - name: matcher
    help: "Retrain the judges of a user's names"
    script:
      - python -m scripts.train_matcher "${vars.labelled_data}" --work corpus/matcher

  - name: joins
    help: "Retrain the model that joins a list's entries to articles"
    script:
      - >-
        python -m scripts.train_joins "${vars.labelled_data}/wikipedia-tables" --lists ${vars.joins_lists}
        --output spacy_el/model/joins.safetensors

  - name: multilingual
    help: "Rebuild the multilingual weights"
    script:
      - >-
        python scripts/train_multilingual.py ${vars.multilingual_sources} -o spacy_el/starter/multilingual.zip
        --work corpus/multilingual "--ner=${vars.multilingual_ner}" --steps ${vars.multilingual_steps}
        "--encoder=${vars.multilingual_encoder}" --workers ${vars.workers}
      - python scripts/calibrate.py spacy_el/starter/multilingual.zip ${vars.multilingual_dev}

  - name: multilingual-student
    help: "Distil the multilingual weights into a small encoder"
    script:
      - >-
        python scripts/distil_encoder.py spacy_el/starter/multilingual.zip ${vars.multilingual_student_corpora}
        -o spacy_el/starter/multilingual-student.zip --checkpoint training/multilingual/student.pt --${vars.existing}
        --steps ${vars.multilingual_student_steps} --batch-pieces ${vars.student_batch_pieces} --gpu-id ${vars.gpu_id}
      - python scripts/calibrate.py spacy_el/starter/multilingual-student.zip ${vars.multilingual_dev}
