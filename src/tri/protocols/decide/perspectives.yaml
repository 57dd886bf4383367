# Three perspectives for each kind of question. `words` point to an entry. `hints` are too common to do so alone.

T-01:
  name: Choosing a technical approach
  perspectives:
    - "Architect: whether it will still extend and be maintainable in years"
    - "Operator: what it does to stability, security and the running bill"
    - "Product: how fast it gets something good to users, and lets it change"
  words: [tech stack, technology choice, technical approach, 技术选型, 技术方案, 技术栈]
  hints: [approach, migrate, 选型, 方案, 对比]
T-02:
  name: Code review
  perspectives:
    - "Correctness: the logic, and what happens at its edges"
    - "Speed and safety: slow paths, weaknesses and exposed data"
    - "Maintainer: names, tests and documents that the next person needs"
  words: [code review, pull request, merge request, 代码审查, 代码评审]
  hints: [patch, diff, 审查]
T-03:
  name: System architecture
  perspectives:
    - "Scale: throughput, latency and room to grow"
    - "Reliability: what fails, what is promised, and how it recovers"
    - "Developer: how quickly people can change and debug it"
  words: [architecture, system design, microservice, monolith, distributed system, 架构, 系统设计, 微服务]
  hints: [design, system, 设计, 系统]
T-04:
  name: API design
  perspectives:
    - "Caller: whether it is easy, consistent and documented"
    - "Implementer: upkeep, and staying compatible"
    - "Security: who may call it, how often, and what data leaves"
  words: [api design, endpoint, graphql, grpc, rest api, 接口设计, api设计]
  hints: [api, 接口]
T-05:
  name: Choosing a database
  perspectives:
    - "Data model: whether tables, documents or graphs fit the data"
    - "Queries: latency, concurrency and aggregation under the real load"
    - "Operations: backups, growth and the tools around it"
  words: [database, postgres, postgresql, mysql, sqlite, mongodb, dynamodb, data store, 数据库, 数据库选型]
T-06:
  name: Machine learning
  perspectives:
    - "Model: accuracy, latency and whether it can be explained"
    - "Data: its quality, its labels and the pipeline that feeds it"
    - "Serving: cost, monitoring and retraining"
  words: [machine learning, deep learning, ml model, classifier, training data, 机器学习, 深度学习, 模型训练]
  hints: [ml, ai, 人工智能]
T-07:
  name: Test strategy
  perspectives:
    - "Coverage: edge cases and regressions"
    - "Load: behaviour under pressure and over time"
    - "Security: hostile input and access control"
  words: [test strategy, testing strategy, test coverage, unit test, integration test, 测试策略, 单元测试]
  hints: [test, 测试]
T-08:
  name: Choosing a tool or framework
  perspectives:
    - "Fit: whether it does the job, and how mature it is"
    - "Ecosystem: its community, documents and extensions"
    - "Cost: learning it, moving to it, and its licence"
  words: [framework, library, libraries, toolchain, 框架, 工具选型]
  hints: [tool, 工具]
T-09:
  name: Deployment
  perspectives:
    - "Elasticity: following the load up and down"
    - "Security: isolation, access and an audit trail"
    - "Cost: what reserved, on-demand and spare capacity come to"
  words: [deploy, deployment, kubernetes, serverless, hosting, 部署, 部署架构, 容器化]
  hints: [cloud, 上云]
T-10:
  name: Refactoring
  perspectives:
    - "Aim: looser coupling, and code that can be read and tested"
    - "Risk: regressions, compatibility and migration"
    - "Pace: by steps, by stages or all at once"
  words: [refactor, rewrite, technical debt, legacy code, 重构, 技术债]

A-01:
  name: Diagnosing a problem
  perspectives:
    - "Diagnostician: the likeliest chain from cause to symptom"
    - "Sceptic: why the obvious cause may be the wrong one"
    - "Analogist: where the same symptom has been seen, in any field"
  words: [diagnose, diagnosis, debug, debugging, bug, crash, flaky, troubleshoot, 诊断, 调试, 故障, 排查]
  hints: [problem, error, fail, 问题, 报错]
A-02:
  name: Reading data
  perspectives:
    - "Statistician: signal or noise"
    - "Causal analyst: confounders, and what merely correlates"
    - "Practitioner: whether the effect is large enough to act on"
  words: [data analysis, correlation, statistic, a/b test, dataset, 数据分析, 数据解读, 统计]
  hints: [data, metric, analysis, report, 数据, 分析, 指标, 报告]
A-03:
  name: Uncertainty
  perspectives:
    - "Odds: the likely, the best and the worst case"
    - "Stakes: what being wrong would cost"
    - "Hedges: what can be reduced, passed on or borne"
  words: [uncertainty, probability, likelihood, 不确定性, 概率]
  hints: [forecast, uncertain]
A-04:
  name: Risk assessment
  perspectives:
    - "Likelihood: how often it would happen"
    - "Severity: how wide, how deep and how long"
    - "Control: preventing it, noticing it and answering it"
  words: [risk assessment, compliance, threat model, 风险评估, 合规]
  hints: [risk, risky, security, 风险, 安全]
A-05:
  name: Root cause
  perspectives:
    - "Process: the gap in rules or systems that let it happen"
    - "People: judgement, communication and bias"
    - "Surroundings: what was outside anyone's control"
  words: [root cause, postmortem, post-mortem, outage, 根因, 根因分析, 根本原因, 事故]
  hints: [incident]
A-06:
  name: Cost analysis
  perspectives:
    - "Direct: what can be seen and added up"
    - "Hidden: delay, upkeep and what is given up"
    - "Long run: what accumulates, wears out and must be replaced"
  words: [cost analysis, total cost, cost-benefit, roi, 成本分析]
  hints: [cost, budget, 成本, 预算]
A-07:
  name: Strengths and weaknesses
  perspectives:
    - "Strengths: what is distinct and hard to copy"
    - "Weaknesses: gaps, dependencies and exposure"
    - "Shelf life: when either stops being true"
  words: [pros and cons, strengths and weaknesses, swot, 优劣势, 优缺点]
  hints: [compare, comparison, trade-off, tradeoff]
A-08:
  name: Auditing a decision
  perspectives:
    - "Premises: what follows if one is false"
    - "Bias: anchoring, and evidence sought to confirm"
    - "Alternatives: how the options not taken have fared"
  words: [decision audit, retrospective, hindsight, 决策审计, 复盘]

B-01:
  name: Strategic planning
  perspectives:
    - "This quarter: staying alive and delivering"
    - "This year: growth and position"
    - "Five years: the vision, and what will defend it"
  words: [roadmap, strategic plan, company strategy, 战略, 路线图]
  hints: [strategy, 规划]
B-02:
  name: Competitors
  perspectives:
    - "Us: strengths, weaknesses and means"
    - "Them: intent, moves and soft spots"
    - "The market: trends, substitutes and newcomers"
  words: [competitor, competitive analysis, 竞品, 竞争对手]
  hints: [competition, 竞争]
B-03:
  name: Product design
  perspectives:
    - "User: the need, the pain and the experience"
    - "Engineer: whether it can be built and kept up in time"
    - "Business: revenue, cost and market"
  words: [product design, mvp, feature request, 产品设计]
  hints: [product, 产品]
B-04:
  name: Entering a market
  perspectives:
    - "Offer: why anyone would switch"
    - "Channel: reach, partners and their cost"
    - "Buyer: need, willingness to pay and loyalty"
  words: [market entry, go-to-market, new market, 市场进入, 出海]
  hints: [market, 市场]
B-05:
  name: Investment
  perspectives:
    - "Fundamentals: worth, and what protects it"
    - "Market: trend, price and mood"
    - "Downside: loss, liquidity and concentration"
  words: [investment, valuation, portfolio, stock market, 投资, 估值, 股票]
B-06:
  name: Pricing
  perspectives:
    - "Customer: the value felt, and what they will pay"
    - "Rivals: the anchor that they set, and room to differ"
    - "Margin: covering costs as demand moves"
  words: [pricing, 定价]
  hints: [price, 价格]
B-07:
  name: Business model
  perspectives:
    - "Revenue: its size, staying power and spread"
    - "Costs: their structure and leverage"
    - "Defences: imitation, substitution and decay"
  words: [business model, monetize, monetise, monetization, 商业模式, 变现]
  hints: [revenue, 收入]
B-08:
  name: Growth
  perspectives:
    - "Acquisition: channels, their yield, and who stays"
    - "Conversion: the funnel, and experiments on it"
    - "Scale: the bottlenecks in people and cost"
  words: [growth strategy, user growth, churn, conversion rate, funnel, 增长, 获客, 留存]
  hints: [growth]
B-09:
  name: Mergers and partnerships
  perspectives:
    - "Fit: what each side adds, and who controls it"
    - "Money: price, return and the cost of joining up"
    - "Culture: teams, habits and friction"
  words: [merger, takeover, partnership, joint venture, 并购, 收购]
  hints: [acquisition, acquire, 合作]
B-10:
  name: Supply chain
  perspectives:
    - "Cost: buying, moving and storing"
    - "Flow: lead times, bottlenecks and automation"
    - "Resilience: disruption, second sources and slack"
  words: [supply chain, supplier, logistics, procurement, 供应链, 物流, 库存]

H-01:
  name: Teams and staffing
  perspectives:
    - "Ability: skill, experience and growth"
    - "Culture: fit, friction and variety"
    - "Structure: roles, and who covers for whom"
  words: [staffing, team structure, headcount, 人事, 团队建设]
  hints: [team, 团队]
H-02:
  name: A conflict between people
  perspectives:
    - "Our side: interests, feelings and aims"
    - "Their side: interests, motives and limits"
    - "The relationship: trust and standing afterwards"
  words: [coworker, colleague, difficult conversation, 沟通, 同事]
  hints: [conflict, disagreement, 冲突]
H-03:
  name: Preparing to negotiate
  perspectives:
    - "Us: the target, the limit and our best alternative"
    - "Them: their needs, their limit and their alternative"
    - "Third parties: who can help, hinder or tip it"
  words: [negotiate, negotiating, negotiation, 谈判]
H-04:
  name: Appraising performance
  perspectives:
    - "Results: how much, how good and how soon"
    - "Conduct: method, effort and work with others"
    - "Growth: what was learnt, and what could come"
  words: [performance review, appraisal, 绩效]
H-05:
  name: Changing an organisation
  perspectives:
    - "The case: why, and why now"
    - "Resistance: who loses what, and what would win them"
    - "Delivery: pace, communication and support"
  words: [reorg, reorganization, reorganisation, change management, 组织变革, 组织调整]
H-06:
  name: Hiring
  perspectives:
    - "Craft: depth in the field"
    - "Colleague: communication, cooperation and resilience"
    - "Promise: drive, and speed of learning"
  words: [hire, hiring, recruit, job interview, 招聘, 面试]

P-01:
  name: Career
  perspectives:
    - "The next three years: skills and openings"
    - "Up to seven years: direction, and what builds up"
    - "Up to fifteen years: the work that will have been worth it"
  words: [career, job offer, 职业, 跳槽]
P-02:
  name: Learning
  perspectives:
    - "Gap: what is missing, and the way to it"
    - "Interest: what will keep the effort up"
    - "Opportunity: the fields and people that it opens"
  words: [study plan, learning plan, curriculum, 学习计划, 学习规划]
  hints: [learn, study, 学习, 成长]
P-03:
  name: Time and energy
  perspectives:
    - "Value: what matters most for the time"
    - "Energy: peaks, rest and rhythm"
    - "Routine: habits and automation that spare decisions"
  words: [time management, procrastination, 时间管理, 精力]
  hints: [productivity]
P-04:
  name: A life decision
  perspectives:
    - "Now: contentment, security and income"
    - "In some years: growth and exploration"
    - "Looking back: meaning, and the least regret"
  words: [life decision, buy a house, move abroad, 人生, 买房]
  hints: [生活]
P-05:
  name: Habits
  perspectives:
    - "Motive: why it matters, and how urgently"
    - "Ease: how small the first step can be"
    - "Setting: cues, rewards and company"
  words: [habit, 习惯]
P-06:
  name: Health
  perspectives:
    - "Body: movement, sleep and food"
    - "Mind: stress, company and limits"
    - "Support: the routines and surroundings that keep it up"
  words: [burnout, wellbeing, work-life balance, mental health, diet, 健康, 睡眠]

S-01:
  name: Predicting a match
  perspectives:
    - "Record: form, standings and past meetings"
    - "Odds: what the market expects, and odd moves in it"
    - "Off the field: injuries, schedule and morale"
  words: [who will win, tournament, championship, world cup, 比赛, 赛事]
  hints: [预测]
S-02:
  name: Assessing a player
  perspectives:
    - "Numbers: efficiency, contribution and consistency"
    - "Fit: the system, and the role in it"
    - "Trajectory: age, injuries and ceiling"
  words: [athlete, scouting, transfer fee, footballer, 球员, 运动员]
S-03:
  name: Game tactics
  perspectives:
    - "Our side: strengths, tactics and execution"
    - "The opponent: weaknesses, patterns and likely answers"
    - "The contest: rules, officials and conditions"
  words: [game plan, lineup, 战术, 阵容]
  hints: [tactics]

C-01:
  name: Writing content
  perspectives:
    - "Author: the frame, the facts and their order"
    - "Editor: brevity, logic and consistency"
    - "Reader: whether it draws them in and can be followed"
  words: [blog post, essay, newsletter, content creation, 内容创作, 文章]
  hints: [article, 写作, 内容]
C-02:
  name: Marketing
  perspectives:
    - "Message: the one point, and why it is believed"
    - "Channel: reach, conversion and cost"
    - "Audience: who they are, and what they feel the lack of"
  words: [marketing, advertising, ad campaign, 营销, 广告]
C-03:
  name: Brand
  perspectives:
    - "Product: what it does, its category and its price"
    - "Image: character, story and tone"
    - "Customer: what they know, associate and return for"
  words: [brand, rebrand, 品牌]
  hints: [positioning, 定位]
C-04:
  name: Interface design
  perspectives:
    - "User: their task, their setting and what they expect"
    - "Interface: structure, interaction and look"
    - "Engineer: speed, accessibility and ease of change"
  words: [ux, ui design, user interface, user experience, usability, 用户体验, 交互设计, 界面]
  hints: [ui, 体验, 交互]

E-01:
  name: Web crawling
  perspectives:
    - "Design: the sites, their limits and the scale"
    - "Pipeline: fetching, parsing, storing and deduplicating"
    - "Operations: request rates, stability and monitoring"
  words: [crawler, scraper, scraping, web crawling, 爬虫, 反爬, 数据采集]
E-02:
  name: Penetration testing
  perspectives:
    - "Tester: the ways in, and how far each leads"
    - "Defender: what is logged, detected and answered"
    - "Risk owner: reach, effort to fix and priority"
  words: [penetration test, pentest, vulnerability, vulnerabilities, security test, 渗透, 漏洞, 安全测试]
E-03:
  name: Reverse engineering
  perspectives:
    - "Structure: the binary's layout, algorithms and obfuscation"
    - "Behaviour: its data flow, traffic and purpose"
    - "Defence: hardening, detection and attribution"
  words: [reverse engineer, decompile, disassembly, 逆向, 反编译, 脱壳]
E-04:
  name: Language models and agents
  perspectives:
    - "Model: its limits, its errors and its context"
    - "Architecture: tools, memory and orchestration"
    - "Safety: injected instructions, misuse and leaks"
  words: [llm, language model, ai agent, prompt injection, prompt engineering, rag, 大模型, 智能体, 提示词]
  hints: [agent, prompt]
E-05:
  name: Quantitative trading
  perspectives:
    - "Strategy: signals, backtests and overfitting"
    - "Risk: drawdown, leverage and liquidity"
    - "Execution: latency, slippage and fees"
  words: [quant, backtest, trading strategy, algorithmic trading, 量化交易, 回测]
  hints: [trading, 量化, 交易, 因子]
E-06:
  name: Fiction
  perspectives:
    - "Structure: shape, pace and suspense"
    - "Character: motive, change and credibility"
    - "Market: readers, outlets and rights"
  words: [fiction, screenplay, short story, my novel, protagonist, 小说, 剧本]
  hints: [novel, story, 故事]
E-07:
  name: Short video
  perspectives:
    - "Script: the hook, the pace and the density"
    - "Picture and sound: framing, music and cutting"
    - "Feed: completion, reaction and being recommended"
  words: [short video, tiktok, youtube shorts, 短视频, 剪映]
  hints: [video, 视频]
